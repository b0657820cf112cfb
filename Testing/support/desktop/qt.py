"""Slicer's flat `qt` namespace. Only list names here that Qt 5.15 and Qt 6 both have."""

from PySide6 import QtCore, QtGui, QtWidgets

from . import dialogs, python_qt

_NAMES = {
    QtCore: """
        Qt QObject QTimer QUrl QSize QPoint QPointF QRect QRectF QByteArray QDate QDateTime QDir
        QFile QFileInfo QLocale QEventLoop QProcess QProcessEnvironment QStandardPaths
        QItemSelectionModel QSettings""",
    QtGui: """
        QAction QActionGroup QShortcut QKeySequence QPixmap QImage QIcon QColor QBrush QPen QFont
        QPainter QPalette QCursor QClipboard QDoubleValidator QIntValidator""",
    QtWidgets: """
        QApplication QWidget QMainWindow QDialog QDialogButtonBox QFrame QGroupBox QScrollArea
        QSplitter QStackedWidget QTabWidget QMenu QStatusBar QStyle QSizePolicy QSpacerItem
        QLayout QBoxLayout QHBoxLayout QVBoxLayout QFormLayout QGridLayout
        QLabel QAbstractButton QPushButton QToolButton QCheckBox QRadioButton QButtonGroup
        QComboBox QAbstractSpinBox QSpinBox QDoubleSpinBox QDateEdit QSlider QScrollBar
        QLineEdit QTextEdit QTextBrowser QPlainTextEdit QProgressBar
        QAbstractItemView QHeaderView QTableWidget QTableWidgetItem QTreeWidget QTreeWidgetItem
        QListWidget QListWidgetItem""",
    dialogs: "QDesktopServices QFileDialog QInputDialog QMessageBox",
}

for _source, _names in _NAMES.items():
    for _name in _names.split():
        globals()[_name] = getattr(_source, _name)
        python_qt.adapt_class(globals()[_name])

QtWidgets.QDialog.exec = QtWidgets.QDialog.exec_ = dialogs.run_modal

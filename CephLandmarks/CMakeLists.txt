add_scripted_module(CephLandmarks)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT CephLandmarks.py)
endif()

"""The pip requirements of inference that Slicer does not bundle."""

MODEL_PACKAGES = ("safetensors>=0.8", "tqdm>=4.70")
NETWORK_PACKAGES = ("onnxruntime>=1.23", *MODEL_PACKAGES, "isal>=1.9")  # every job reads scans
TEXTURE_PACKAGES = ("scikit-image>=0.26",)
SCAN_PACKAGES = (*NETWORK_PACKAGES, *TEXTURE_PACKAGES)

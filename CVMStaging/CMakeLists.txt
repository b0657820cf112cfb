add_scripted_module(CVMStaging)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT CVMStaging.py)
endif()

add_scripted_module(CanineSegmentation)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT CanineSegmentation.py)
endif()

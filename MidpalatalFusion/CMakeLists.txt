add_scripted_module(MidpalatalFusion)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT MidpalatalFusion.py)
endif()

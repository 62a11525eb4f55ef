// CMake wants a source file for an executable whose main is in a library.

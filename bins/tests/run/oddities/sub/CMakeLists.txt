add_test(NAME passed-in-its-folder COMMAND sh -c "test -e ../CMakeCache.txt")
add_test(NAME passed-plain COMMAND true)

# Vespa compares strings by their XXH3 hash.
find_library(XXHASH_LIBRARY xxhash REQUIRED)
add_component(ir HOT USES tensor LINKS ${XXHASH_LIBRARY})

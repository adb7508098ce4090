find_library(XXHASH_LIBRARY xxhash REQUIRED)
add_component(io USES tensor LINKS ${XXHASH_LIBRARY})

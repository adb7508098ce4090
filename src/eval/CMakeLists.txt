add_component(eval HOT USES expr LINKS hwy::hwy TBB::tbb)

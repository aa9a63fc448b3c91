executable('cross', 'cross.c', 'by_hand.c', dependencies: feed_dep)

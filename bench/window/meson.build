feed_dep = declare_dependency(dependencies: workbench_dep,
  link_with: static_library('feed', 'feed.c', dependencies: workbench_dep))
executable('windows', 'windows.c', 'by_hand.c', dependencies: feed_dep)
executable('memory', 'memory.c', dependencies: feed_dep)

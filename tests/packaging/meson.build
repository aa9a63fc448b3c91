# Built here only so that the linter knows their flags: the tests build them against an installed tree.
executable('installed_feed', 'feed.c', dependencies: sdk_shared_dep, build_by_default: false)

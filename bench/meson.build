# transport/ comes earlier, since `eddy bench` is built from it.
foreach part : ['log', 'nats', 'bridge', 'engines', 'functions', 'language', 'window', 'cross', 'python',
                'shapes', 'join', 'route']
  subdir(part)
endforeach

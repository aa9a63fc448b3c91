# transport/ comes earlier, since `eddy bench` is built from it.
foreach part : ['log', 'engines', 'language', 'window', 'cross', 'python']
  subdir(part)
endforeach

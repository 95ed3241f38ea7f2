executable('remote', 'remote.c', dependencies: gpu)

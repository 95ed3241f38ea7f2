peers = declare_dependency(
  link_with: static_library('peers', 'bytes.c', 'peer.c', dependencies: base, build_by_default: false),
  include_directories: '.',
  dependencies: node,
)

subdir('proto')

node_sources = files(
  'channel.c',
  'device_plugin.c',
  'device_service.c',
  'grpc.c',
  'grpc_client.c',
  'grpc_connection.c',
  'grpc_server.c',
  'http2.c',
  'message.c',
  'node_calls.c',
  'nri.c',
  'nri_adjustment.c',
  'nri_containers.c',
  'nri_session.c',
  'ttrpc.c',
)
node_libraries = [gpu, messages, nghttp2]
node = declare_dependency(
  link_with: static_library('node', node_sources, dependencies: node_libraries),
  dependencies: node_libraries,
)

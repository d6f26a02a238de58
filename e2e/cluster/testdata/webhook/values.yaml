image: registry.example.com/nginx:1.22
replicas: 1
# The name of the node to run on; by default, any.
node: ""

image: registry.example.com/nginx:1.22
greeting: hello
# The name of the node to run on; by default, any.
node: ""

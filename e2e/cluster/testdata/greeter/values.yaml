image: registry.example.com/app:1
# Its page has the chart's version, these two, and the password in the Secret db.
edition: ""
greeting: ""

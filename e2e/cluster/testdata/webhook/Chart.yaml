apiVersion: v2
name: webhook
version: 1.0.0
description: An admission webhook, in nginx, for the ConfigMaps that have the label "checked". It admits all of them while it runs, and none while it does not.

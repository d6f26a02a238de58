network:
  ethernets:
    eno1: {}
    eno2: {}
    eno3: {dhcp4: true, mtu: 1400, optional: true, dhcp4-overrides: {route-metric: 200, use-dns: false, use-routes: false}}
    fast: {match: {name: "enp5s*"}}
  bonds:
    bond0:
      interfaces: [eno1, eno2]
      addresses: [192.0.2.10/24]
      accept-ra: false
      parameters:
        mode: active-backup
        primary: eno2
        primary-reselect-policy: failure
        fail-over-mac-policy: follow
        gratuitous-arp: 3
        arp-interval: 250
        arp-ip-targets: [192.0.2.1, 192.0.2.2]
        arp-validate: all
        arp-all-targets: any
      routes: [{to: 0.0.0.0/0, via: 192.0.2.1}]
    bond1: {interfaces: [fast], addresses: [198.51.100.10/24], link-local: []}

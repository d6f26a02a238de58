network:
  version: 2
  ethernets:
    up: {match: {macaddress: 52:54:00:00:00:0a}, dhcp4: true, dhcp-identifier: mac}
    eth1: {}
    eth2: {macaddress: 02:00:00:00:00:02, dhcp6: true}
  vlans:
    guests: {id: 7, link: up}
  bridges:
    br0: {interfaces: [guests]}
    br1:
      interfaces: [eth1]
      addresses: [192.0.2.10/24, "2001:db8::10/64"]
      gateway4: 192.0.2.1
      gateway6: 2001:db8::1
      parameters: {priority: 4096, forward-delay: 4, hello-time: 1, max-age: 6, ageing-time: 60}
    vms: {addresses: [198.51.100.1/24], parameters: {stp: no, forward-delay: 0}}

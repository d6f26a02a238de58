network:
  version: 2
  ethernets:
    left:
      match:
        macaddress: 52:54:00:00:00:0a
      set-name: lan0
      mtu: 9000
    right:
      match: {macaddress: "52:54:00:00:00:0b"}
      dhcp4: no
  bonds:
    bond0:
      interfaces: [left, right]
      mtu: 9000
      macaddress: 02:00:00:00:00:01
      parameters:
        mode: 802.3ad
        lacp-rate: fast
        ad-select: bandwidth
        min-links: 1
        transmit-hash-policy: layer3+4
        mii-monitor-interval: 50
        up-delay: 200
        down-delay: 100
  vlans:
    site:
      id: 40
      link: bond0
      mtu: 1500
      addresses: [192.0.2.10/24, 192.0.2.11/24, "2001:db8::10/64"]
      nameservers:
        addresses: [192.0.2.53, 192.0.2.54, "2001:db8::53"]
        search: [a.example.com, example.com]
      routes:
        - {to: default, via: 192.0.2.1}
        - {to: default, via: "fe80::1", metric: 10}
        - {to: 198.18.0.0/15, via: 203.0.113.1, on-link: true, from: 192.0.2.11, metric: 5}
        - {to: 198.51.100.0/24, scope: link}
    bond0.50: {id: 50, link: bond0, dhcp4: yes, dhcp6: on}

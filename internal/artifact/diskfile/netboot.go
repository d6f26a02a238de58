package diskfile

// Netboot says whether a disk can be installed over a network, where it is given no token, secret or password.
type Netboot struct {
	// RAMDisk says that the initrd has the drivers for the RAM disk in which firmware keeps a downloaded ISO.
	RAMDisk bool `json:"ramDisk"`
	// Admin says that one of os.users can log in by SSH and act as root.
	Admin bool `json:"admin"`
	// Waivers are the profile's waivers of the check for secrets. The root may hold a secret for each.
	Waivers []string `json:"waivers,omitempty"`
}

package kernel

import "slices"

// Lacks returns those of the named modules that the kernel neither has built in nor can load from the root.
func (k *Kernel) Lacks(names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	c, err := readCatalog(k.root, k.dir)
	if err != nil {
		return nil, err
	}
	k.forgetDeleted(c)
	return slices.DeleteFunc(slices.Clone(names), c.has), nil
}

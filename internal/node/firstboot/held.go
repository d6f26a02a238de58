package firstboot

import "context"

// stayReachable gives a node its name and its network although a change of root holds RKE2 back, since somebody must log
// in to release it.
func (m *machine) stayReachable(ctx context.Context) {
	if !m.AtBoot || !m.provisioned() {
		return
	}
	carried, _, err := m.prepare(ctx)
	if err == nil {
		err = m.setName(carried.Identity)
	}
	if err == nil {
		err = m.setNetwork(ctx, carried.Identity)
	}
	if err != nil {
		m.Warnf("this node may lack its network: %v", err)
	}
}

package rke2

// Component is a part of the control plane that a server runs unless its settings turn it off.
type Component string

// The components, by the names that their disable- settings have.
const (
	Etcd              Component = "etcd"
	APIServer         Component = "apiserver"
	ControllerManager Component = "controller-manager"
	Scheduler         Component = "scheduler"
)

// Components lists what a cluster needs at least one of.
func Components() []Component { return []Component{Etcd, APIServer, ControllerManager, Scheduler} }

// DisableKey is the setting that turns the component off.
func (c Component) DisableKey() string { return "disable-" + string(c) }

// Runs reports whether a server's settings leave a component on.
func (c Config) Runs(component Component) bool { return !c.IsOn(component.DisableKey()) }

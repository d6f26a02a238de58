package bootspec

// Condition is the result of verifying every block of a slot.
type Condition string

const (
	// Sound is a slot whose blocks all match its root's hash.
	Sound Condition = "sound"
	// Damaged is one that does not. If /init starts it even so, reading a damaged block fails, and reboots nothing.
	Damaged Condition = "damaged"
)

// OtherSlot returns RootB for RootA, and RootA for RootB.
func (p Partition) OtherSlot() Partition {
	if p == RootA {
		return RootB
	}
	return RootA
}

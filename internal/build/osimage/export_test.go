package osimage

// The tests are in another package, since they use buildtest, which imports this one.
const FirstSequence = firstSequence

var (
	Assemble       = assemble
	ChartsOf       = chartsOf
	DropInsOf      = dropInsOf
	PatchesOf      = patchesOf
	SharedEncoders = sharedEncoders
)

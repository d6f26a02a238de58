package yamldoc

// Overlay is Merge for two values of a document, either of which may be absent. Problems in the result go to report.
func (s *Shape) Overlay(base, over Value, report *Report) Value {
	merged := base
	if over.IsSet() {
		merged = over
		merged.node = s.Merge(base.node, over.node)
	}
	merged.report = report
	return merged
}

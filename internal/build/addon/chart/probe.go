package chart

// Probe returns a Render for trying many sets of values that may be incomplete, so a template's required and fail do not
// stop it. The calls share the keys that the templates generate, since those are slow to make. Its errors are not
// explained for a user, and it is not safe for concurrent use.
func (c *Chart) Probe() func(Release) (Rendered, error) {
	funcs := repeatableFuncs()
	funcs["fail"] = func(string) string { return "" }
	funcs["required"] = func(_ string, value any) any {
		if value == nil || value == "" {
			return "placeholder"
		}
		return value
	}
	return func(r Release) (Rendered, error) {
		if err := r.Run.Err(); err != nil {
			return Rendered{}, err
		}
		rendered, err := c.render(r, funcs)
		return rendered, r.Run.note(err)
	}
}

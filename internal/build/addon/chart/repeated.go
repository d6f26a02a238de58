package chart

// Repeated returns a Render for many calls in a row, which share the keys that the templates generate, since those are
// slow to make. Its errors are not explained for a user, and it is not safe for concurrent use.
func (c *Chart) Repeated() func(Release) (Rendered, error) {
	funcs := repeatableFuncs()
	return func(r Release) (Rendered, error) {
		if err := r.Run.Err(); err != nil {
			return Rendered{}, err
		}
		rendered, err := c.render(r, funcs)
		return rendered, r.Run.note(err)
	}
}

package bake

func (b *baker) loader() error { return nil }

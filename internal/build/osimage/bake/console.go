package bake

func (b *baker) console() error { return nil }

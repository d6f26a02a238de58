package bake

func (b *baker) encryption() error { return nil }

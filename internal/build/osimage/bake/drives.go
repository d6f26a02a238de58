package bake

func (b *baker) drives() error { return nil }

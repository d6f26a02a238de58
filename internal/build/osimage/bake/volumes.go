package bake

func (b *baker) volumes() error { return nil }

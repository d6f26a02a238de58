package bake

func (b *baker) watchdog() error { return nil }

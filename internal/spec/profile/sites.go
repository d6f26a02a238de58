package profile

var sitesShape = texts("sites", "Paths of sites, or of directories of them. The build writes a site file for each, and a node needs one of those.")

func (l *loader) sitePaths(v value) (paths []Path) {
	for _, item := range v.Items() {
		path, _ := l.path(item)
		paths = append(paths, path)
	}
	return paths
}

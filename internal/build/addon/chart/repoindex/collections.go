package repoindex

// closeBlocks leaves the blocks that end before the first token of a line.
func (s *scanner) closeBlocks(isDash bool) {
	column := s.column()
	for s.top().column > column {
		s.pop()
	}
	// A list may have the same indentation as the key that it belongs to.
	if top := s.top(); top.column == column && top.isList && !isDash {
		s.pop()
	}
}

// blockEntry starts a key or an item at column, and with it a block if it is the first.
func (s *scanner) blockEntry(column int, isList bool) error {
	top := s.top()
	switch {
	case !s.mayOpen:
		return errMisplaced
	case top.column != column || top.isList != isList:
		return s.push(collection{column: column, isList: isList})
	}
	top.filled, s.tag = false, ""
	return nil
}

// blockIndicator scans the dash of an item, or the ? and : that emitters put before a long key and its value.
func (s *scanner) blockIndicator(c byte) error {
	if s.inFlow() {
		return errMisplaced
	}
	err := s.blockEntry(s.column(), c == '-')
	s.pos++
	if err != nil {
		return err
	}
	if c == '-' {
		s.picker.item(s.depth())
		return nil
	}
	return s.picker.key(s.depth(), &scalar{style: indirect})
}

func (s *scanner) openFlow(opener byte) error {
	if top := s.top(); s.inFlow() && !top.begun {
		if !top.isList {
			return ErrIndirect
		}
		s.beginFlowItem()
	}
	s.pos++
	if opener == '[' {
		return s.push(collection{column: s.top().column, closer: ']', isList: true})
	}
	return s.push(collection{column: s.top().column, closer: '}'})
}

func (s *scanner) beginFlowItem() {
	s.top().begun = true
	s.picker.item(s.depth())
}

// endFlowEntry scans a comma or a closing bracket.
func (s *scanner) endFlowEntry(c byte) error {
	if s.top().isPair {
		s.pop()
	}
	top := s.top()
	// An item may be nothing but an anchor or a tag.
	if top.isList && !top.begun && (c == ',' || s.propertiesAt >= 0) && s.inFlow() {
		s.beginFlowItem()
	}
	s.pos++
	s.mayOpen, s.tag, s.propertiesAt = false, "", -1
	switch {
	case c == top.closer:
		s.pop()
	case c == ',' && s.inFlow():
		top.begun, top.filled = false, false
	default:
		return errMisplaced
	}
	return nil
}

// flowIndicator scans a ? or a : that does not directly follow its key. In a mapping, neither changes what comes next.
func (s *scanner) flowIndicator(c byte) error {
	s.pos++
	if top := s.top(); top.isList || c == ':' && !top.begun {
		return ErrIndirect
	}
	return nil
}

// flowScalar reports the last scalar. hasColon says that it is followed by a colon.
func (s *scanner) flowScalar(hasColon bool) error {
	top := s.top()
	if top.begun {
		return s.value()
	}
	if top.isList {
		s.beginFlowItem()
		if !hasColon {
			return s.value()
		}
		if err := s.push(collection{column: top.column, closer: top.closer, isPair: true}); err != nil {
			return err
		}
	}
	s.top().begun = true
	return s.picker.key(s.depth(), &s.scalar)
}

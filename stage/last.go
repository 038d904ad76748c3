package stage

// The chunk that follows all input tells each stage of the end, once. A Group that has more rows than fit
// keeps the news from the stages after it. Another chunk then brings it to that Group again.

// A finale is that news.
type finale struct {
	closes bool // the last group
	end    End  // of the input that has no partitions, if the pipeline ends its partitions

	from      int // the index of the first step that is told
	postponed bool
}

// sendLast starts the chunks that follow all input.
func (f *feeder) sendLast(closes bool) {
	news := finale{closes: closes}
	if f.plan.endsPartitions {
		for _, other := range f.feeders {
			news.end = max(news.end, other.end())
		}
	}
	for isFirst := true; ; isFirst = false {
		c := f.nextChunk(func() bool { return true })
		if c == nil {
			return
		}
		c.extra, c.finale = true, &news
		if isFirst {
			c.tellEnd(true)
			c.member = f.whole
		}
		f.start(c, nil)
		if f.waker == nil {
			return
		}
		<-c.computed
		if !news.postponed {
			return
		}
		news = finale{closes: closes, end: news.end, from: news.from}
	}
}

func (c *Chunk) tellEnd(told bool) {
	c.last, c.closing, c.end = told, told && c.finale.closes, 0
	if told {
		c.end = c.finale.end
	}
}

// reach comes before each step of a chunk.
func (c *Chunk) reach(s *step) {
	if c.finale != nil && c.last != (!c.finale.postponed && s.index >= c.finale.from) {
		c.tellEnd(!c.last)
	}
}

// postponeEnd is called by a step that has been told of it.
func (c *Chunk) postponeEnd(s *step) {
	c.finale.from, c.finale.postponed = s.index, true
	c.tellEnd(false)
}

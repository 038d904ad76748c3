package records

import "github.com/clflow/clflow/stage"

// InGo returns a parser that leaves nothing to the kernels.
func InGo[T any](parse func(*stage.Stream[byte], ...Option) *stage.Stream[T]) func(*stage.Stream[byte], ...Option) *stage.Stream[T] {
	return func(text *stage.Stream[byte], opts ...Option) *stage.Stream[T] {
		return parse(text, append(opts, func(o *options) {
			o.judged = func(verdicts []byte) {
				for i := range verdicts {
					verdicts[i] = oddLine
				}
			}
		})...)
	}
}

// CountOdd adds up the lines that the kernels have read, and those of them that they have left to Go.
func CountOdd(lines, odd *int) Option {
	return func(o *options) {
		o.judged = func(verdicts []byte) {
			for _, verdict := range verdicts {
				*lines++
				if verdict == oddLine {
					*odd++
				}
			}
		}
	}
}

package agg_test

import (
	"database/sql"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage/agg"
)

func TestIntegersAreExact(t *testing.T) {
	type pair struct {
		S int64
		U uint64
	}
	type row struct {
		Signed, Least  int64
		Unsigned, Most uint64
		Mean, Median   float64
	}
	fields := agg.Fields{
		"Signed": agg.Sum("x.S"), "Least": agg.Min("x.S"), "Mean": agg.Mean("x.S"),
		"Unsigned": agg.Sum("x.U"), "Most": agg.Max("x.U"), "Median": agg.Quantile("x.S", 0.5),
	}
	const most, least = math.MaxInt64, math.MinInt64
	thereAndBack := slices.Concat(slices.Repeat([]pair{{most, 0}}, 100), slices.Repeat([]pair{{least, 1}}, 100))
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		for _, test := range []struct {
			input []pair
			want  row
		}{
			{[]pair{{1 << 53, 1 << 63}, {1, 1<<63 - 1}}, row{1<<53 + 1, 1, math.MaxUint64, 1 << 63, 1 << 52, 1}},
			{[]pair{{least, math.MaxUint64}}, row{least, least, math.MaxUint64, math.MaxUint64, least, least}},
			{[]pair{{most, 0}}, row{most, most, 0, 0, most, most}},
			{thereAndBack, row{-100, least, 100, 1, -0.5, least}},
		} {
			rows, err := grouped[row](t, dev, test.input, 150, fields)
			must(t, err)
			if len(rows) == 1 && within(rows[0].Median, test.want.Median, math.Abs(test.want.Median)/100) {
				rows[0].Median = test.want.Median
			}
			sameRows(t, rows, []row{test.want})
		}
		for _, test := range []struct {
			input []pair
			field string
		}{
			{[]pair{{most, 0}, {1, 0}}, "Signed"},
			{[]pair{{least, 0}, {-1, 0}}, "Signed"},
			{slices.Repeat([]pair{{1 << 62, 0}}, 4), "Signed"},
			{[]pair{{0, math.MaxUint64}, {0, 1}}, "Unsigned"},
		} {
			_, err := grouped[row](t, dev, test.input, 150, fields)
			wantError(t, err, nil, test.field, "fit")
		}
	})
}

func TestAResultThatDoesNotFitFailsTheRun(t *testing.T) {
	type wide struct {
		Key, Low, High, Part int64
		X                    float32
	}
	type narrow struct {
		Label, Lowest, Total int8
		Many, Highest        uint8
		Real                 float32
	}
	dev := cltest.Shared(t, "plain")
	fields := agg.Fields{
		"Label": agg.Key("x.Key"), "Lowest": agg.Min("x.Low"), "Total": agg.Sum("x.Part"),
		"Many": agg.Count(), "Highest": agg.Max("x.High"), "Real": agg.Sum("x.X"),
	}
	// What is on the way to a result need not fit.
	input := []wide{{-128, 1000, -1000, 1000, math.MaxFloat32}, {-128, -128, 255, -873, 0}}
	input = append(input, slices.Repeat([]wide{{Key: -128}}, 253)...)
	rows, err := grouped[narrow](t, dev, input, 100, fields)
	must(t, err)
	sameRows(t, rows, []narrow{{-128, -128, 127, 255, 255, math.MaxFloat32}})

	for field, input := range map[string][]wide{
		"Label":   {{Key: 1}, {Key: 257}},
		"Lowest":  {{}, {Low: -129}},
		"Total":   {{Part: 127}, {Part: 1}},
		"Many":    make([]wide, 256),
		"Highest": {{High: -1}},
		"Real":    {{X: math.MaxFloat32}, {X: math.MaxFloat32}},
	} {
		_, err := grouped[narrow](t, dev, input, 100, fields)
		wantError(t, err, nil, field, "fit")
	}
}

type sample[F any] struct {
	Set int32
	X   F
}

type figures struct {
	Set                        int32
	Sum, Mean, Min, Max        float64
	Q0, Q1, Median, Q999, Q100 float64
}

var figureFields = agg.Fields{
	"Set": agg.Key("x.Set"), "Sum": agg.Sum("x.X"), "Mean": agg.Mean("x.X"), "Min": agg.Min("x.X"), "Max": agg.Max("x.X"),
	"Q0": agg.Quantile("x.X", 0), "Q1": agg.Quantile("x.X", 0.01), "Median": agg.Quantile("x.X", 0.5),
	"Q999": agg.Quantile("x.X", 0.999), "Q100": agg.Quantile("x.X", 1),
}

func TestFloatsKeepTheirBounds(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		t.Run("float32", func(t *testing.T) { checkFloats[float32](t, dev, math.SmallestNonzeroFloat32, math.MaxFloat32) })
		t.Run("float64", func(t *testing.T) {
			if !dev.Info().Doubles {
				t.Skip("the device has no doubles")
			}
			checkFloats[float64](t, dev, math.SmallestNonzeroFloat64, math.MaxFloat64)
		})
	})
}

// floatSets returns hard cases for a type with the given range.
func floatSets(g generator, tiny, huge float64, random int) [][]float64 {
	inf, nan := math.Inf(1), math.NaN()
	sets := [][]float64{
		{0}, {math.Copysign(0, -1), 0}, {-1, 0, 1}, {1e30, 1, -1e30}, {huge}, {-huge}, {huge, huge, -huge}, {huge, tiny, -huge},
		{tiny}, {tiny, tiny, 3 * tiny}, {-tiny, 70 * tiny, 71 * tiny, 300 * tiny}, {0, 0, tiny},
		{inf}, {-inf, 1, 2}, {inf, inf, 1}, {inf, -inf}, {-inf, huge, inf}, {nan}, {nan, -nan}, {nan, 2, -nan, 1}, {nan, inf},
		append(slices.Repeat([]float64{1}, random), 1<<24), slices.Repeat([]float64{0.1}, random),
	}
	for range random / 10 {
		low := math.Log2(tiny*(1<<60)) - 60 + g.Float64()*(math.Log2(huge)-math.Log2(tiny*(1<<60))+50)
		span, otherSign := min(pick(g, 0.05, 1, 30, 3000), math.Log2(huge)-10-low), pick(g, -1.0, 1.0)
		set := make([]float64, pick(g, 2, 3, 10, 200))
		for i := range set {
			set[i] = math.Exp2(low+g.Float64()*span) * pick(g, -1, otherSign, otherSign)
		}
		sets = append(sets, set)
	}
	return sets
}

func checkFloats[F float32 | float64](t *testing.T, dev *clmem.Device, tiny, huge float64) {
	g := newGenerator(1)
	sets := floatSets(g, tiny, huge, scaled(dev, 3000))
	var input []sample[F]
	for i, set := range sets {
		for j, x := range set {
			set[j] = float64(F(x))
			input = append(input, sample[F]{int32(i), F(x)})
		}
	}
	g.Shuffle(len(input), func(i, j int) { input[i], input[j] = input[j], input[i] })
	rows, err := grouped[figures](t, dev, input, 4000, figureFields)
	if err != nil || len(rows) != len(sets) {
		t.Fatalf("got %d rows for %d sets, and the error %v", len(rows), len(sets), err)
	}
	for i, set := range sets {
		check := func(what any, got, want, tolerance float64) {
			if !within(got, want, tolerance) {
				t.Errorf("%v of the %d values %v is %v, want %v", what, len(set), set[:min(len(set), 4)], got, want)
			}
		}
		row, n := rows[i], float64(len(set))
		sum, tolerance := exactSum(set)
		check("Sum", row.Sum, sum, tolerance)
		check("Mean", row.Mean, sum/n, tolerance/n+math.SmallestNonzeroFloat64)
		check("Min", row.Min, quantileOf(set, 0), 0)
		check("Max", row.Max, quantileOf(set, 1), 0)
		for q, got := range map[float64]float64{0: row.Q0, 0.01: row.Q1, 0.5: row.Median, 0.999: row.Q999, 1: row.Q100} {
			check(q, got, quantileOf(set, q), math.Abs(quantileOf(set, q))/100)
		}
	}
}

// exactSum also returns the error that Sum is allowed.
func exactSum(values []float64) (sum, tolerance float64) {
	exact, notFinite := new(big.Float).SetPrec(2200), 0.0
	for _, x := range values {
		if math.IsInf(x, 0) || math.IsNaN(x) {
			notFinite += x
			continue
		}
		exact.Add(exact, big.NewFloat(x))
		tolerance += math.Abs(x) / 1e9
	}
	sum, _ = exact.Float64()
	return sum + notFinite, tolerance
}

func TestMakingANullLosesNothingOfItsValue(t *testing.T) {
	type in struct {
		N int64
		X float32
	}
	type row struct {
		Total  sql.Null[int8]
		Median float32
	}
	dev := cltest.Shared(t, "plain")
	fields := agg.Fields{"Total": agg.Sum("(T){x.N, x.N != 0}"), "Median": agg.Quantile("x.X", 0.55)}
	input := slices.Concat([]in{{1000, 1}, {-900, 1}}, slices.Repeat([]in{{0, 1}}, 53), slices.Repeat([]in{{0, 1000}}, 45))
	rows, err := grouped[row](t, dev, input, 100, fields)
	if err != nil || rows[0].Total.V != 100 || rows[0].Median > 1.01 {
		t.Errorf("got %v, and the error %v", rows, err)
	}
	_, err = grouped[row](t, dev, []in{{257, 5}}, 100, fields)
	wantError(t, err, nil, "257", "Median:5")
	fields["Total"] = agg.Sum("(T){x.X, true}")
	_, err = grouped[row](t, dev, input, 100, fields)
	wantError(t, err, clmem.ErrInvalid, "float")
}

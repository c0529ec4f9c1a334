package logdiff

import "math"

// A level says how sure an interval must be. It remembers the critical values that it has worked out.
type level struct {
	risk     float64 // the chance that the interval misses, at either end
	critical map[int]float64
}

func newLevel(risk float64) *level { return &level{risk, map[int]float64{}} }

// normal returns by how many standard errors an interval must reach each way, if the error is known.
func (l *level) normal() float64 { return math.Sqrt2 * math.Erfcinv(l.risk) }

// student returns the same for an error that was estimated with so many degrees of freedom.
func (l *level) student(freedom int) float64 {
	if t, known := l.critical[freedom]; known {
		return t
	}
	low, high := 0.0, math.Pi/2
	for range 60 {
		if angle := (low + high) / 2; studentWithin(angle, freedom) < 1-l.risk {
			low = angle
		} else {
			high = angle
		}
	}
	l.critical[freedom] = math.Sqrt(float64(freedom)) * math.Tan(high)
	return l.critical[freedom]
}

// studentWithin returns the chance that Student's t lies within ±√freedom·tan(angle). For whole degrees of freedom that is a finite sum.
func studentWithin(angle float64, freedom int) float64 {
	sin, cos := math.Sincos(angle)
	odd := freedom % 2
	sum, term := 0.0, math.Pow(cos, float64(odd))
	for power := odd; power <= freedom-2; power += 2 {
		sum += term
		term *= cos * cos * float64(power+1) / float64(power+2)
	}
	if odd == 1 {
		return (angle + sin*sum) * 2 / math.Pi
	}
	return sin * sum
}

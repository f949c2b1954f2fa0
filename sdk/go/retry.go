package firesteel

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	firstDelay   = 50 * time.Millisecond
	longestDelay = 2 * time.Second
)

// Retry calls a method of a generated client, and repeats the call while the service is away or
// asks for that. The call must be safe to repeat. Its failure is an [*Error].
//
//	answer, err := firesteel.Retry(ctx, client, client.Templates().GetTemplate, request)
func Retry[Request, Response any](
	ctx context.Context,
	c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (Response, error) {
	outage := outage{patience: c.patience}
	for {
		response, err := method(ctx, request)
		if err == nil {
			return response, nil
		}
		if err := outage.pause(ctx, err); err != nil {
			return response, err
		}
	}
}

// An outage is a run of failures with no answer between them.
type outage struct {
	patience time.Duration
	giveUp   time.Time
	delay    time.Duration
}

// pause waits before the next try, or returns the error for the caller if there should be none.
func (o *outage) pause(ctx context.Context, failure error) error {
	if o.giveUp.IsZero() {
		o.giveUp, o.delay = time.Now().Add(o.patience), firstDelay
	}
	s := status.Convert(failure)
	// The service enforces the deadline too, as Canceled, and may be heard before our own timer.
	if deadline, ok := ctx.Deadline(); ok && s.Code() == codes.Canceled && !time.Now().Before(deadline) {
		s = status.FromContextError(context.DeadlineExceeded)
	}
	hint := detail[*errdetails.RetryInfo](s)
	asked, left := hint.GetRetryDelay().AsDuration(), time.Until(o.giveUp)
	if (hint == nil && !isAway(s)) || left <= asked {
		return newError(s)
	}
	delay := max(asked, o.delay)
	o.delay = min(2*o.delay, longestDelay)
	select {
	case <-time.After(min(delay+rand.N(delay/2), left)):
		return nil
	case <-ctx.Done():
		code := status.FromContextError(ctx.Err()).Code()
		return newError(status.Newf(code, "%v; the last try failed with: %s", ctx.Err(), s.Message()))
	}
}

func (o *outage) end() { o.giveUp = time.Time{} }

// isAway tells a broken connection from a refusal. gRPC keeps only the text of a transport's error.
func isAway(s *status.Status) bool {
	switch message := s.Message(); s.Code() {
	case codes.Unavailable:
		// No wait mends a certificate that one side does not accept.
		return !strings.Contains(message, "tls: ")
	case codes.Internal, codes.Canceled:
		// This is how a proxy cuts a call short.
		return strings.Contains(message, "RST_STREAM") ||
			strings.Contains(message, "without sending trailers") ||
			strings.Contains(message, "unexpected EOF")
	default:
		return false
	}
}

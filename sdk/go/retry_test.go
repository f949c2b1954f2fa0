package firesteel_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	firesteel "firesteel.dev/sdk/go"
	pb "firesteel.dev/sdk/go/firesteelpb"
)

// lossyProxy passes calls to the service, but resets the first after the service has answered it.
func lossyProxy(t *testing.T) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(file("ca.crt"))))
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: service.address})
	forward.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	var calls atomic.Int32
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	proxy.Config.Protocols = new(http.Protocols)
	proxy.Config.Protocols.SetUnencryptedHTTP2(true)
	proxy.Start()
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestLostAnswerMakesOneJob(t *testing.T) {
	t.Parallel()
	ctx, spec := bounded(t), heldJob(t.TempDir())
	client := dial(t, lossyProxy(t), firesteel.WithToken(token()))
	job, err := client.Submit(ctx, spec)
	check(t, err)
	defer stop(t, client, job.Id)
	if jobs := collect(t, client.List(ctx, &pb.JobFilter{Labels: spec.Labels})); len(jobs) != 1 {
		t.Errorf("got %d jobs", len(jobs))
	}
}

func TestSubmissionInDoubtGivesItsRequestID(t *testing.T) {
	t.Parallel()
	ctx, spec := bounded(t), heldJob(t.TempDir())
	client := dial(t, lossyProxy(t), firesteel.WithToken(token()), firesteel.WithPatience(0))
	_, err := client.Submit(ctx, spec)
	job, created, err := client.SubmitAs(ctx, spec, failure(t, err, codes.Internal).RequestID)
	check(t, err)
	defer stop(t, client, job.Id)
	if created {
		t.Error("the error's request id made a second job")
	}
}

// failing returns a method that always fails with s, and counts its calls.
func failing(s *status.Status, calls *int) func(context.Context, any, ...grpc.CallOption) (any, error) {
	return func(context.Context, any, ...grpc.CallOption) (any, error) {
		*calls++
		return nil, s.Err()
	}
}

func TestWhatIsRetriedAndForHowLong(t *testing.T) {
	t.Parallel()
	busy := func(delay time.Duration) *status.Status {
		hint := &errdetails.RetryInfo{RetryDelay: durationpb.New(delay)}
		return must(status.New(codes.ResourceExhausted, "busy").WithDetails(hint))
	}
	client := connect(t)
	for name, c := range map[string]struct {
		status      *status.Status
		least, most int
	}{
		"away":                    {status.New(codes.Unavailable, "refused"), 25, 37},
		"busy":                    {busy(10 * time.Second), 4, 6},
		"busy past the patience":  {busy(time.Hour), 1, 1},
		"exhausted without delay": {status.New(codes.ResourceExhausted, "too large"), 1, 1},
		"the service's own fault": {status.New(codes.Internal, "the service failed"), 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				calls := 0
				start := time.Now()
				_, err := firesteel.Retry(t.Context(), client, failing(c.status, &calls), nil)
				_ = failure(t, err, c.status.Code())
				if took := time.Since(start); calls < c.least || calls > c.most || took > time.Minute {
					t.Errorf("made %d calls in %v, want %d to %d in a minute", calls, took, c.least, c.most)
				}
			})
		})
	}
}

func TestContextEndsTheRetriesAndKeepsTheirCause(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	calls := 0
	_, err := firesteel.Retry(ctx, connect(t), failing(status.New(codes.Unavailable, "refused"), &calls), nil)
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "refused") || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestDeadlineIsReportedAlikeWhicheverSideNoticesIt(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	calls := 0
	_, err := firesteel.Retry(ctx, connect(t), failing(status.New(codes.Canceled, "Timeout expired"), &calls), nil)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

package firesteel_test

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	firesteel "firesteel.dev/sdk/go"
	pb "firesteel.dev/sdk/go/firesteelpb"
)

// This test is not parallel, because it kills the shared service.
func TestKilledServiceGivesOneJobAndEveryEventOnce(t *testing.T) {
	ctx, folder := bounded(t), t.TempDir()
	refused := make(chan struct{})
	noteRefusal := sync.OnceFunc(func() { close(refused) })
	client := connect(t, firesteel.WithDialOptions(grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, conn, options...)
			if method == pb.JobService_SubmitJob_FullMethodName && status.Code(err) == codes.Unavailable {
				noteRefusal()
			}
			return err
		})))
	spec := heldJob(folder)
	job, err := client.Submit(ctx, spec)
	check(t, err)

	var (
		callers         sync.WaitGroup
		ended, again    *pb.Job
		created         bool
		waitErr, subErr error
	)
	callers.Go(func() { ended, waitErr = client.Wait(ctx, job.Id) })
	events := follow(t, client.Events(ctx, &pb.WatchEventsRequest{JobId: job.Id}))
	lines := follow(t, client.Logs(ctx, &pb.StreamLogsRequest{JobId: job.Id, Follow: true}))
	events.until(func(event *pb.Event) bool { return event.State == pb.JobState_JOB_STATE_RUNNING })
	lines.until(func(line string) bool { return line == "line before" })

	service.kill()
	callers.Go(func() { again, created, subErr = client.SubmitAs(ctx, spec, job.RequestId) })
	select {
	case <-refused:
	case <-ctx.Done():
		t.Error("no submission met the outage")
	}
	writeFile(t, filepath.Join(folder, "go-on"), "")
	check(t, service.start())

	callers.Wait()
	check(t, waitErr)
	check(t, subErr)
	if ended.State != pb.JobState_JOB_STATE_SUCCEEDED {
		t.Errorf("the job ended as %v: %s", ended.State, ended.Message)
	}
	jobs := collect(t, client.List(ctx, &pb.JobFilter{Labels: spec.Labels}))
	if len(jobs) != 1 || again.Id != job.Id || created {
		t.Errorf("got %d jobs, and %s (created: %t) for a repeat of %s", len(jobs), again.Id, created, job.Id)
	}
	if runs := string(must(os.ReadFile(filepath.Join(folder, "runs")))); runs != "run\n" {
		t.Errorf("the job's runs are %q, want one", runs)
	}

	stored, err := client.Jobs().ListEvents(ctx, &pb.ListEventsRequest{JobId: job.Id})
	check(t, err)
	last := slices.IndexFunc(stored.Events, func(event *pb.Event) bool { return firesteel.IsFinal(event.State) })
	same := func(a, b *pb.Event) bool { return proto.Equal(a, b) }
	if got, want := events.toEnd(), stored.Events[:last+1]; !slices.EqualFunc(got, want, same) {
		t.Errorf("streamed %v,\nbut stored are %v", got, want)
	}
	own := slices.DeleteFunc(lines.toEnd(), func(line string) bool { return !strings.HasPrefix(line, "line ") })
	if want := []string{"line before", "line after"}; !slices.Equal(own, want) {
		t.Errorf("the log has %q, want %q", own, want)
	}
}

// A follower reads one stream in stages.
type follower[Item any] struct {
	t    *testing.T
	next func() (Item, error, bool)
	seen []Item
}

func follow[Item any](t *testing.T, items iter.Seq2[Item, error]) *follower[Item] {
	next, stop := iter.Pull2(items)
	t.Cleanup(stop)
	return &follower[Item]{t: t, next: next}
}

func (f *follower[Item]) advance() bool {
	item, err, ok := f.next()
	check(f.t, err)
	if ok {
		f.seen = append(f.seen, item)
	}
	return ok
}

func (f *follower[Item]) until(wanted func(Item) bool) {
	for !slices.ContainsFunc(f.seen, wanted) {
		if !f.advance() {
			f.t.Fatalf("the stream ended early, after %v", f.seen)
		}
	}
}

func (f *follower[Item]) toEnd() []Item {
	for more := true; more; {
		more = f.advance()
	}
	return f.seen
}

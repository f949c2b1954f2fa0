package firesteel

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "firesteel.dev/sdk/go/firesteelpb"
)

// Events yields every event that request selects, once and in order, and resumes by itself when
// the connection breaks. One job's events end with the job. The stream opens when the loop begins
// and closes when it is left. An error is the last thing yielded.
func (c *Client) Events(ctx context.Context, request *pb.WatchEventsRequest) iter.Seq2[*pb.Event, error] {
	open := func(ctx context.Context, cursor string) (grpc.ServerStreamingClient[pb.WatchEventsResponse], error) {
		resumed := &pb.WatchEventsRequest{}
		proto.Merge(resumed, request)
		resumed.Cursor = cursor
		return c.Jobs().WatchEvents(ctx, resumed)
	}
	return resume(ctx, c, request.GetCursor(), open, func(message *pb.WatchEventsResponse) ([]*pb.Event, string) {
		return message.GetEvents(), message.GetCursor()
	})
}

// Logs yields the lines of a pod's log, each once. It resumes and ends as [Client.Events] does.
func (c *Client) Logs(ctx context.Context, request *pb.StreamLogsRequest) iter.Seq2[string, error] {
	open := func(ctx context.Context, cursor string) (grpc.ServerStreamingClient[pb.StreamLogsResponse], error) {
		resumed := &pb.StreamLogsRequest{}
		proto.Merge(resumed, request)
		resumed.Cursor = cursor
		return c.Jobs().StreamLogs(ctx, resumed)
	}
	return resume(ctx, c, request.GetCursor(), open, func(message *pb.StreamLogsResponse) ([]string, string) {
		return message.GetLines(), message.GetCursor()
	})
}

// resume reads a stream, and after a failure opens it again at the cursor of its last message.
func resume[Message, Item any](
	ctx context.Context,
	c *Client,
	start string,
	open func(ctx context.Context, cursor string) (grpc.ServerStreamingClient[Message], error),
	unpack func(*Message) (items []Item, cursor string),
) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		cursor, outage := start, outage{patience: c.patience}
		for {
			stream, err := open(ctx, cursor)
			for err == nil {
				var message *Message
				if message, err = stream.Recv(); err != nil {
					break
				}
				outage.end()
				var items []Item
				if items, cursor = unpack(message); !yieldAll(yield, items) {
					return
				}
			}
			if errors.Is(err, io.EOF) {
				return
			}
			if err := outage.pause(ctx, err); err != nil {
				var none Item
				yield(none, err)
				return
			}
		}
	}
}

// yieldAll reports whether the loop wants more.
func yieldAll[Item any](yield func(Item, error) bool, items []Item) bool {
	for _, item := range items {
		if !yield(item, nil) {
			return false
		}
	}
	return true
}

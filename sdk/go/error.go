package firesteel

import (
	"context"
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An Error is a call that failed. [status.Code] and [status.FromError] understand it, and
// [errors.Is] matches it with the error of a context that ended the call.
type Error struct {
	Code    codes.Code
	Message string
	// Violations are the fields of the request that were refused.
	Violations []FieldViolation
	// RequestID is set by a call that makes a job. If the service was away, the job may exist all
	// the same; repeating the call with this id finds it or makes it.
	RequestID string

	received *status.Status
}

// A FieldViolation says what is wrong with one field, and what to do about it.
type FieldViolation struct {
	// Field is a path in the request, such as "spec.priority".
	Field       string
	Description string
}

func (e *Error) Error() string { return fmt.Sprintf("firesteel: %v: %s", e.Code, e.Message) }

// GRPCStatus returns the status as it was received, with all its details.
func (e *Error) GRPCStatus() *status.Status {
	if e.received == nil {
		return status.New(e.Code, e.Message)
	}
	return e.received
}

// Is reports whether target is the context error that the code stands for.
func (e *Error) Is(target error) bool {
	return e.Code == codes.Canceled && target == context.Canceled ||
		e.Code == codes.DeadlineExceeded && target == context.DeadlineExceeded
}

func newError(s *status.Status) *Error {
	e := &Error{Code: s.Code(), Message: s.Message(), received: s}
	for _, v := range detail[*errdetails.BadRequest](s).GetFieldViolations() {
		e.Violations = append(e.Violations, FieldViolation{v.GetField(), v.GetDescription()})
	}
	return e
}

// invalid refuses a field in the form in which the service would.
func invalid(field, description string) *Error {
	return &Error{
		Code:       codes.InvalidArgument,
		Message:    field + ": " + description,
		Violations: []FieldViolation{{field, description}},
	}
}

// detail returns the first of the status's details that is a T, or else T's zero value.
func detail[T any](s *status.Status) (none T) {
	for _, d := range s.Details() {
		if found, ok := d.(T); ok {
			return found
		}
	}
	return none
}

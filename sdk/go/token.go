package firesteel

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A tokenSource gives the present token. It is gRPC's credentials.PerRPCCredentials.
type tokenSource func() (string, error)

func (source tokenSource) header() (string, error) {
	token, err := source()
	token = strings.TrimSpace(token)
	switch {
	case err != nil:
		return "", fmt.Errorf("token: %w", err)
	case token == "":
		return "", errors.New("token: is blank; `firesteel token new` makes one")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("token: holds a space or a character that no token has; pass the token alone")
	}
	return "Bearer " + token, nil
}

func (source tokenSource) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	header, err := source.header()
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return map[string]string{"authorization": header}, nil
}

// RequireTransportSecurity is false because a service mesh may encrypt in the client's place.
func (tokenSource) RequireTransportSecurity() bool { return false }

package kube

import (
	"errors"
	"io"
	"net/http"
)

// errBroken leaves out its cause, by whose wording client-go would know it.
var errBroken = errors.New("the connection broke")

// reportBreaks makes a watch whose connection breaks end with an error. client-go closes it as if it had
// timed out, but the server that answers next may have been restored, and have reused its resourceVersions.
type reportBreaks struct{ http.RoundTripper }

func (r reportBreaks) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.RoundTripper.RoundTrip(request)
	if err == nil && request.URL.Query().Has("watch") {
		response.Body = watchBody{response.Body}
	}
	return response, err
}

func (r reportBreaks) WrappedRoundTripper() http.RoundTripper { return r.RoundTripper }

type watchBody struct{ io.ReadCloser }

func (b watchBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errBroken
	}
	return n, err
}

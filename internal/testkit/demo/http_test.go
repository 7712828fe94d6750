package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestFrontPassesOnWhatTheBackSays(t *testing.T) {
	back := httptest.NewServer(site("back", "", "", ""))
	defer back.Close()
	ask := func(url string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		frontSite("front", url).ServeHTTP(reply, httptest.NewRequest("GET", "/", nil))
		return reply
	}
	if got := ask(back.URL); got.Code != http.StatusOK || got.Body.String() != "front got: Hello from back\n" {
		t.Errorf("got %d %q", got.Code, got.Body)
	}
	if got := ask(back.URL + "/missing"); got.Code != http.StatusNotFound {
		t.Errorf("got %d for a page that the back lacks", got.Code)
	}
	back.Close()
	if got := ask(back.URL); got.Code != http.StatusBadGateway {
		t.Errorf("got %d without a back", got.Code)
	}
}

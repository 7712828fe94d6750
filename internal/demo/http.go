package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

const (
	defaultAddress = ":8080"
	unhealthyFile  = "/unhealthy"
	httpTimeout    = 30 * time.Second
)

func serve(args []string) error {
	address := defaultAddress
	if len(args) > 0 {
		address = args[0]
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("serving on", listener.Addr())
	server := http.Server{Handler: site(hostname, os.Getenv("MESSAGE"), unhealthyFile), ReadHeaderTimeout: httpTimeout}
	return server.Serve(listener)
}

func site(hostname, message, unhealthy string) http.Handler {
	greeting := "Hello from " + hostname
	if message != "" {
		greeting += ": " + message
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, greeting)
	})
	routes.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if _, err := os.Stat(unhealthy); err == nil {
			http.Error(w, "unhealthy", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("/files/{path...}", func(w http.ResponseWriter, r *http.Request) {
		content, err := os.ReadFile("/" + r.PathValue("path"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		_, _ = w.Write(content)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.URL.RequestURI())
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		routes.ServeHTTP(w, r)
	})
}

func get(args []string) error {
	client := http.Client{Timeout: httpTimeout}
	response, err := client.Get(args[0])
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := io.Copy(os.Stdout, response.Body); err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s", args[0], response.Status)
	}
	return nil
}

// Command informer follows the pods of $KUBECONFIG's server with a client-go
// informer, as a controller would, and prints a line for each notification.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	selector := flag.String("l", "", "label selector")
	flag.Parse()
	if err := follow(*selector); err != nil {
		log.Fatal(err)
	}
}

func follow(selector string) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	informer := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.LabelSelector = selector
	})
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { report("added", pod) },
		UpdateFunc: func(_, pod any) { report("updated", pod) },
		DeleteFunc: func(pod any) { report("deleted", pod) },
	})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	go informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		fmt.Println("synced")
	}
	<-ctx.Done()
	return nil
}

func report(change string, object any) {
	switch object := object.(type) {
	case *corev1.Pod:
		fmt.Printf("%s %s/%s %s\n", change, object.Namespace, object.Name, object.Status.Phase)
	case cache.DeletedFinalStateUnknown:
		// The watch missed the removal, and a new listing found it out.
		fmt.Println("missing", object.Key)
	}
}

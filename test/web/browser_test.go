package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/biglog"
)

func TestInChromium(t *testing.T) {
	chromium := startChromium(t)
	s, told := serveStory(t)
	for _, test := range []struct {
		name string
		run  func(browser, site, *story)
	}{
		{"from the overview to the causing record, behind a proxy", testFollowsAnIncident},
		{"a short incident in a long window", testShortIncident},
		{"by keyboard", testKeyboard},
		{"dragging zooms", testDrag},
		{"markup stays text", testMarkup},
		{"the overview is live", testLive},
		{"layout", testLayout},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(browser{t, chromium.ctx}, s, told) })
	}
}

func testFollowsAnIncident(b browser, s site, story *story) {
	upstream, err := url.Parse(string(s))
	check(b.t, err)
	proxy := httptest.NewServer(http.StripPrefix("/tools/statusfold", httputil.NewSingleHostReverseProxy(upstream)))
	defer proxy.Close()

	b.open(site(proxy.URL), "/tools/statusfold/")
	expectIn(b.t, b.text("main"), "Cluster staging is stale")
	expect(b.t, "the style sheet's effect", "grid", evaluate[string](b, `getComputedStyle(document.querySelector("main")).display`))
	b.click("#outputs a", "shop/web")
	expectIn(b.t, b.text("#why"), "storefront-images")

	b.click(`#plot [aria-label="RecordsReady"] a.bad`, story.outage.Format("15:04:05"))
	expect(b.t, "the moment in the address", exact(story.outage), b.parameter("at"))
	expectIn(b.t, b.text("#why .cause"), "DNSRecord", "shop/storefront-www", "dns-operator")
	expectIn(b.t, b.text("#diff"), "SubResourcesHealthy")

	b.click("#why .cause a", "storefront-www")
	expectIn(b.t, b.text("h1"), "shop/storefront-www")
	expectIn(b.t, b.text("main"), "The zone shop.example is over its quota", "RecordsReady")
}

func testShortIncident(b browser, s site, story *story) {
	const pin = `#plot [aria-label="RecordsReady"] a.bad`
	b.open(s, webPolicy+"&since=30d")
	if _, _, width := b.locate(pin, "Select to zoom in"); width < 12 {
		b.t.Errorf("a pin is %.1f pixels wide", width)
	}
	for zooms := 0; evaluate[bool](b, `![...document.querySelectorAll(%q)].some((a) => a.textContent.includes("for 4s"))`, pin); zooms++ {
		if zooms == 3 {
			b.t.Fatal("three clicks have not reached the incident")
		}
		b.click(pin, story.blip.Format("15:04:05"))
	}
	b.click(pin, "for 4s")
	expect(b.t, "the moment in the address", exact(story.blip), b.parameter("at"))
	expectIn(b.t, b.text("#why .cause"), "storefront-images")
}

func testKeyboard(b browser, s site, story *story) {
	b.open(s, "transitions")
	b.load(chromedp.KeyEvent("/" + kb.Backspace + "shop/web" + kb.Enter)) // chromedp types the slash even where the page prevents it
	expect(b.t, "the search", "shop/web", b.parameter("q"))

	b.open(s, webPolicy+"&at="+exact(story.blip))
	b.load(chromedp.KeyEvent("]"))
	expect(b.t, "the next change", exact(story.blip.Add(4*time.Second)), b.parameter("at"))
	for tabs := 0; !evaluate[bool](b, `document.activeElement.matches("#plot a.bad")`); tabs++ {
		if tabs == 30 {
			b.t.Fatal("Tab does not reach an incident")
		}
		run(b, chromedp.KeyEvent(kb.Tab))
	}
	want := evaluate[string](b, `new URL(document.activeElement.href.baseVal, location).href`)
	b.load(chromedp.KeyEvent(kb.Enter))
	expect(b.t, "where Enter leads", want, run(b, chromedp.Location()))
}

func testDrag(b browser, s site, _ *story) {
	b.open(s, webPolicy+"&since=24h")
	x, y, width := b.locate("#plot .track", "")
	b.load(chromedp.MouseEvent(chromedp.MousePressed, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, x+width/4, y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, x+width/4, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	since, err := time.Parse(time.RFC3339, b.parameter("since"))
	check(b.t, err)
	until, err := time.Parse(time.RFC3339, b.parameter("until"))
	check(b.t, err)
	expect(b.t, "a quarter of a day", 6*time.Hour, until.Sub(since).Round(15*time.Minute))
}

func testMarkup(b browser, s site, _ *story) {
	for _, path := range []string{"", "transitions", hostileResource, "?q=" + url.QueryEscape(`">`+hostile)} {
		b.open(s, path)
		expectIn(b.t, b.text("main"), hostile)
		expect(b.t, "the scripts and styles in the page", 0, evaluate[int](b, `document.querySelectorAll("script:not([src]), style, [style]").length`))
	}
	// Even if markup did get in, the browser would not run it.
	ran := evaluate[bool](b, `
		document.body.append(Object.assign(document.createElement("script"), {textContent: "window.ran = true"}));
		window.ran === true`)
	expect(b.t, "whether an inline script runs", false, ran)
}

func testLive(b browser, _ site, _ *story) {
	postgresURL := testenv.Postgres(b.t)
	log := biglog.New(b.t, postgresURL, "local", time.Now())
	log.Put("resource-manager", biglog.ManagedResource("garden", "coredns", true, ""))
	log.Commit()
	b.open(serve(b.t, postgresURL), "")
	expectIn(b.t, b.text("#outputs"), "Nothing needs attention")

	log.Put("resource-manager", biglog.ManagedResource("garden", "coredns", false, "No pod is ready"))
	log.Close()
	testenv.Eventually(b.t, "the page to change by itself", func() error {
		if text := b.text("#transitions"); !strings.Contains(text, "True → False") {
			return fmt.Errorf("it shows %q", text)
		}
		return nil
	})
	expectIn(b.t, b.text("#outputs"), "No pod is ready")
}

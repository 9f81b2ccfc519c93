"""Drives the review page from the keyboard."""


class ReviewPage:
    """Opens `url` in a new tab, and records script errors."""

    def __init__(self, context, url):
        self.page = context.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(url)
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def type_class(self, name):
        self.page.keyboard.type(name)
        self.press_keys("Enter")

    def switch_view(self, name):
        while self.page.get_attribute("nav [aria-current]", "href") != f"#{name}":
            previous_href = self.page.get_attribute("nav [aria-current]", "href")
            self.page.keyboard.press(">")
            self.page.wait_for_selector(f"nav [aria-current]:not([href='{previous_href}'])")
        self.wait_until_idle()

    def read_cards(self):
        """Return {sample_id: shown label}, in display order."""
        script = (
            "cards => cards.map(c => [c.dataset.sampleId, c.querySelector('strong').innerText])"
        )
        return dict(self.page.locator(".card").evaluate_all(script))

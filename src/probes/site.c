#include "probes/site.h"

void site_feed_init(struct site_feed *feed)
{
	*feed = (struct site_feed){ 0 };
	pthread_mutex_init(&feed->lock, NULL);
}

void site_feed_destroy(struct site_feed *feed)
{
	vec_free(&feed->changed);
	pthread_mutex_destroy(&feed->lock);
}

void site_feed_post(struct site_feed *feed, const struct site *site)
{
	pthread_mutex_lock(&feed->lock);
	vec_push(&feed->changed, *site);
	feed->has_changes = true;
	pthread_mutex_unlock(&feed->lock);
}

site_list site_feed_take(struct site_feed *feed)
{
	pthread_mutex_lock(&feed->lock);

	site_list changed = feed->changed;

	feed->changed = (site_list){ 0 };
	feed->has_changes = false;
	pthread_mutex_unlock(&feed->lock);
	return changed;
}
